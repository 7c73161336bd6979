from .envelopes import directional_quantiles as directional_quantiles
from .envelopes import envelope as envelope
from .peeling import outer_layers as outer_layers
from .peeling import peel_sequentially as peel_sequentially
from .screening import screen as screen
