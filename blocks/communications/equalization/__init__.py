"""The stages of the equalizers, which `frames` puts together.

`start` finds the signal and the first weights, `repair` replaces the samples that impulses have
struck, and `supervision` notices a loss of lock and recovers from it. The first and the last
both use `first_taps`, and all keep their fields in `state`.
"""
