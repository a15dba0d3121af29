from .declicker import Declicker as Declicker
from .declicker import LinearDeclicker as LinearDeclicker
