"""Small real tables, and simulators that also return the truth."""

from .basket import vemurafenib
from .confounding import nmes1988, simulate_birthweight
from .forest import breast_fusion, smooth_design, step_design
from .mem import cenic, exam, simulate_characteristics, simulate_parameters, simulate_selection_bias
from .pooling import (
    ankylosing_spondylitis,
    cbpp,
    davis,
    eight_schools,
    simulate_weights,
    sleepstudy,
)

__all__ = [
    "ankylosing_spondylitis",
    "breast_fusion",
    "cbpp",
    "cenic",
    "davis",
    "eight_schools",
    "exam",
    "nmes1988",
    "simulate_birthweight",
    "simulate_characteristics",
    "simulate_parameters",
    "simulate_selection_bias",
    "simulate_weights",
    "sleepstudy",
    "smooth_design",
    "step_design",
    "vemurafenib",
]
