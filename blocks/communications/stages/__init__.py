"""The stages that the equalizers and `Receiver` share.

`alphabet` measures a constellation and decides symbols. `constant_modulus` opens the eye blindly.
`lock` turns the symbols upright, and tells whether they lie on the constellation. A stage that has
state keeps it in one of the `records`. The receiver and the error counters wait on a `backlog`.
"""
