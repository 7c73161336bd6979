"""Lee's contour shape changes: outliers pull the outer hulls out of shape, and the rules that find them."""

import numpy as np

import quantour as qt
from quantour.plots.style import new_panels, save_picture

clean = np.random.default_rng(1).normal(size=(1000, 2))
spoiled = np.vstack([clean, [[7, 5], [6.4, 4.7], [-6.5, 3]]])

panels = new_panels(1, 3, size=(3.2, 3.0))[0]
rules = {
    "Distortion, clean": qt.peel_hulls(clean).distortion_outliers(),
    "Distortion, three added": qt.peel_hulls(spoiled).distortion_outliers(),
    "Balloon, three added": qt.peel_hulls(spoiled).balloon_outliers(),
}
for ax, (title, found) in zip(panels, rules.items(), strict=True):
    ratios = found.peeling.layer_volumes[:3] / found.peeling.layer_volumes[1:4]
    print(f"{title}: {found}; areas of successive hulls are in the ratios {ratios.round(2)}")
    found.plot(ax).set(title=title, xlim=(-8, 8), ylim=(-8, 6))
    ax.legend(frameon=False, fontsize="x-small", ncols=2, loc="lower center")
save_picture(panels[0], "peeling_shape_change.png")
