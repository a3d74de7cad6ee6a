"""The numbers that were chosen for the look. `benchmarks/style_look.py` measures each trick switched off."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    # How far the photo is moved to the painting's colours before it counts as the content. With less, its own colours
    # survive as halos along edges; with all, a pencil's light images are washed out.
    tint: float = 0.8
    # How far the tinted photo gets back its darkest tones, and the dark side of its edges. Without them the light
    # images are foggy under a pale painting.
    shadows: float = 1.0
    lines: float = 1.0
    # The most that the tint stretches any direction of colour. More turns a sky's gradient into a stain.
    most_contrast: float = 1.5
    # The content's weight falls with this power of the size: the composition holds, and strokes replace fine texture.
    composition: float = 0.6
    # The content's extra weight on faces. Enough to keep the eyes and mouth, and too little to leave them a photo.
    faces: float = 1.2

    # A cell's mean colour and its pattern of pixels, beside 1 for a layer. The network alone hardly sees either, and
    # gives muddy colours and embossed lines.
    colour: float = 1.2
    pattern: float = 2.7
    # The painting's cells that are searched. Twice as many look no different.
    keys: int = 4096
    # The bonus for marks that an image lacks. With more, the painting's own subjects appear.
    variety: float = 0.4
    # The moments' part of a style's distance; the rest is nearest features. With more, flat styles lose their lines.
    moments: float = 0.33
    # Their layers at sizes that hold detail, and at smaller ones, where the deep layers cost little.
    fine_moments: tuple[str, ...] = ("1_2", "2_1", "3_1", "4_1")
    coarse_moments: tuple[str, ...] = ("1_2", "2_1", "3_1", "4_1", "5_1")

    # The roughness, in light from 0 to 1, at which a place counts as half plain.
    plain_roughness: float = 0.007
    # The plain parts of a painting between which it turns from marked all over (oils have 0.03 to 0.1) to bare (prints
    # and drawings have 0.2 to 0.3).
    plain_parts: tuple[float, float] = (0.1, 0.2)
    # Under a bare painting: how far the photo's plain areas are spared invented marks, and take its plain colours.
    spared: float = 0.85
    flattening: float = 0.6
    # Under any other painting: how many times harder the lightest image holds those areas than the strongest, and the
    # strength that holds them like the rest. This puts van Gogh's stars in the sky, and not on the houses.
    loosening: float = 16
    unloosened: float = 0.35
    # How far all images take the strongest one's matches in plain areas. See `View`.
    leading: float = 1.0

    # Both of Adam's decay rates: short, since the matches change every few steps.
    memory: float = 0.6
    # How much of a step's pixel-scale light and dark gets through. All of it gives grain, and none blurs the lines.
    crispness: float = 0.75
    # The most pixels by which a round moves the network's grid: a cell's width.
    jitter: int = 4
    # The distance from the photo at which an enlarged image gets none of the photo's finer detail.
    detail_gone: float = 0.65

    # The hypervolume's reference for the distance from the photo. With more, the strongest image loses its subject.
    farthest: float = 0.92
    # And for the distance from a painting, where the tinted photo has 1. With less, the lightest image is already well
    # painted; with more, it is a colour cast.
    least_styled: float = 1.08
    # The part of `farthest` for the image that stays near the photo, in a set of several paintings.
    near_photo: float = 0.4
    # And for an image that alone has its mix, which should be nearly as strong as the last of a range.
    lone: float = 1.3
    # How far the weights move to the method's in the first round, and the rounds after which that has halved. Images
    # lag behind their weights, so steps that stayed large would make them swing.
    drift: float = 0.3
    settling: float = 12
    # For linear and cosmos, the style's part of the weight at the two ends: where the hypervolume ends on average.
    lightest: float = 0.5
    strongest: float = 0.85
    # How many times harder the lightest image of a set holds the photo than the strongest, on average.
    hold_range: float = 10
    # The mean distances from the photo along a set, at even steps of strength from 0 to 1.
    usual_distances: tuple[float, ...] = (0.19, 0.35, 0.49, 0.62, 0.72)
    # COSMOS's pull towards each preference's ray; it must stay small beside the distances.
    cosmos_lambda: float = 0.05


TUNING = Tuning()
