"""The stages of `Receiver`, in the order in which a signal meets them.

`baseband` brings the signal to a few complex samples a symbol, `search` finds a burst and its
symbol clock, and `acquisition` its carrier and channel. `tracking` then works through it in blocks,
with the filters of `channel_model`, the removal of `impulses`, and the `loops`.
"""
