from .time_plot import TimePlot as TimePlot
