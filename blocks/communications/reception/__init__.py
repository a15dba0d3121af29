"""The stages of `Receiver`, which `demodulator` puts together.

`baseband` brings the signal to a few samples a symbol, `search` finds a burst and its symbol clock,
and `acquisition` its carrier and channel, from `estimates`. `tracking` then works through it in
blocks: the filters of `channel_model`, the removal of `impulses` with their `shapes`, the `loops`,
and a `review` of doubtful decisions.
"""
