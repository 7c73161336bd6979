from . import lms as lms
from . import wei as wei
from .bootstrap import ChartBands as ChartBands
from .chart import GrowthChart as GrowthChart
from .chart import load_chart as load_chart
from .example import example_children as example_children
from .fitting import growth_chart as growth_chart
