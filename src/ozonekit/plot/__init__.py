"""Each figure as one call. All give a Matplotlib figure, or draw into `ax`. None uses pyplot.

Every call takes the arguments below, which have the names that xarray and Matplotlib use. Any
other argument, such as `linewidth`, `linestyle`, `marker` or `alpha`, goes to the lines, points
or cells that show the data. Numbers are in the data's own units, even where the ticks show
mol/mol as ppm. Text is shown as it is written, and never read as a formula.

Other Parameters
----------------
figsize : (float, float)
    The width and height of a new figure, in inches.
title, xlabel, ylabel : str
    Text for the axes. Under a label of your own, the ticks are in the data's own units.
xlim, ylim : (low, high)
    The part to show. Times are dates, such as ("2010", "2012-06"), or decimal years. On a map
    they are degrees, and xlim=(0, 360) puts the Pacific in the middle.
xscale, yscale, xticks, yticks
    As for `matplotlib.axes.Axes.set`.
color : colour or list of colours
    For the first line, or for each line in turn. `colour` means the same.
add_legend, add_colorbar : bool
    False leaves the legend or the colour bar out.
cmap : str or Colormap
    By default viridis, or blue to red about zero if some values are below zero.
vmin, vmax : float
    The ends of the colour bar. `limits=(low, high)` gives both, and widens them to be symmetric
    if the colours diverge.
robust : bool
    By default the colours leave out 0.5 % of the values at each end, and an arrow on the bar
    marks them. False spans every value.
center : float or False
    The value about which the colours diverge, or False for colours that do not. `diverging=True`
    is the same as center=0.
levels : int or sequence of float
    Colour in steps: about so many, or between these values.
norm : matplotlib.colors.Normalize
    Another scale for the colours, such as `LogNorm()`.
extend : {"neither", "min", "max", "both"}
    The arrows on the colour bar; by default, at the ends that some values pass.
filled : bool
    On a grid, draw filled contours in place of cells.
contours : bool, int or sequence of float
    On a grid, add labelled contour lines: at the `levels`, about so many, or at these values.
cbar_kwargs : dict
    For `Figure.colorbar`, such as {"orientation": "vertical", "ticks": [0, 5, 10]}.
cbar_ax : matplotlib.axes.Axes
    Axes to hold the colour bar.
"""

import lazy_loader

# Matplotlib is slow to import, and `wording` serves verdicts that need no figure.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
