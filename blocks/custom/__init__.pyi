from .expression import Expression as Expression
