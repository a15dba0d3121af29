from .host import wrap as wrap
