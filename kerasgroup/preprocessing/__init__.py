"""How an observation becomes a network's input: its scaling, and a picture's resizing."""

from kerasgroup.preprocessing.scaling import Preprocessing

__all__ = ["Preprocessing"]
