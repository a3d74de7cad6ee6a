"""What the masks of a data set mean, however each file stores it."""

from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

import moseg
from core.app.errors import InputError
from moseg.cases.sources import find_cases
from moseg.cases.validation import validate

COLOURS = np.array([(0, 0, 0), (0, 0, 200), (200, 0, 0)], np.uint8)


def bars(*present):
    classes = np.zeros((40, 48), np.uint8)
    for label in present:
        classes[8:30, 20 * label - 14 : 20 * label] = label
    return classes


TWO_CLASSES = [bars(1, 2), bars(1), bars(2), bars(), bars(1, 2)]
ONE_CLASS = [bars(1), bars(), np.roll(bars(1), 9, 1), np.roll(bars(1), 3, 0)]


def write(*observers, suffix=".png"):
    """Each observer is a list of pictures, or of cells. Returns the table."""
    lines = [",".join(["case", "image", *"abc"[: len(observers)]])]
    for k, masks in enumerate(zip(*observers, strict=True)):
        size = next((mask.size for mask in masks if not isinstance(mask, str)), (48, 40))
        Image.fromarray(np.random.default_rng(k).integers(255, size=size[::-1], dtype=np.uint8)).save(f"scan{k}.png")
        cells = [
            mask if isinstance(mask, str) else f"{name}{k}{suffix}" for name, mask in zip("abc", masks, strict=False)
        ]
        for cell, mask in zip(cells, masks, strict=True):
            if not isinstance(mask, str):
                mask.save(cell)
        lines.append(",".join([f"c{k}", f"scan{k}.png", *cells]))
    Path("cases.csv").write_text("\n".join(lines))
    return "cases.csv"


def read(table, legend=None, **reading):
    """The labels, and the classes as (observers, cases, rows, columns)."""
    dataset = validate(find_cases(table), moseg.Reading(**reading), legend=legend)
    dataset.require_sound()
    masks = np.stack([dataset.load(entry).masks[..., 0] for entry in dataset.entries])
    return dataset.legend.labels, masks.transpose(1, 0, 3, 2)


def grey(classes, levels=(0, 1, 2)):
    return Image.fromarray(np.array(levels, np.uint8)[classes])


def white(classes):
    return grey(classes, (0, 255, 255))


def rgb(classes, colours=COLOURS):
    return Image.fromarray(np.array(colours, np.uint8)[classes])


def palette(classes, colours=COLOURS):
    picture = Image.fromarray(classes)
    picture.putpalette(np.ravel(colours).tolist())
    return picture


def on_clear_layer(classes, colours=COLOURS, alpha=255):
    picture = rgb(classes, colours)
    picture.putalpha(grey(classes, (0, alpha, alpha)))
    return picture


def resized(picture):
    return picture.resize((96, 80), Image.Resampling.BILINEAR).resize((48, 40), Image.Resampling.LANCZOS)


STORED_CLASSES = {
    "numbers": grey,
    "palette": palette,
    "RGB": rgb,
    "a palette for each file": lambda classes: rgb(classes).quantize(),
    "colours on white": lambda classes: rgb(classes, [(255, 255, 255), *COLOURS[1:]]),
    "clear layer": on_clear_layer,
    "half clear layer": lambda classes: on_clear_layer(classes, alpha=90),
    "empty palette": lambda classes: palette(classes, 0 * COLOURS),
}


@pytest.mark.parametrize("second", STORED_CLASSES)
@pytest.mark.parametrize("first", ["numbers", "palette", "RGB"])
def test_two_classes_stay_two_whichever_of_them_a_file_shows(first, second):
    labels, masks = read(write(*(map(STORED_CLASSES[name], TWO_CLASSES) for name in (first, second))))
    assert labels == (1, 2)
    assert np.array_equal(masks, [TWO_CLASSES] * 2)


@pytest.mark.parametrize("store", [rgb, palette, lambda classes: grey(classes, (0, 128, 255))])
def test_classes_that_never_share_a_file_stay_apart(store):
    cases = [bars(1), bars(2), bars(2), bars(1)]
    assert np.array_equal(read(write(map(store, cases), map(store, cases)))[1], [cases] * 2)


def test_observers_may_colour_the_same_palette_indices_differently():
    other = [palette(classes, [(0, 0, 0), (9, 250, 9), (250, 250, 9)]) for classes in TWO_CLASSES]
    assert np.array_equal(read(write(map(palette, TWO_CLASSES), other))[1], [TWO_CLASSES] * 2)


def test_a_runs_legend_gives_later_masks_the_same_meaning():
    legend = validate(find_cases(write(map(rgb, TWO_CLASSES))), moseg.Reading()).legend
    assert np.array_equal(read(write([rgb(bars(2))]), legend)[1], [[bars(2)]])
    with pytest.raises(InputError, match=r"the run learnt 1 \(#0000c8\), 2 \(#c80000\)"):
        read(write([rgb(bars(1), [(0, 0, 0), (9, 250, 9)])]), legend)

    legend = validate(find_cases(write(grey(one, (255, 0)) for one in ONE_CLASS)), moseg.Reading()).legend
    assert not read(write([grey(bars(), (255, 0))]), legend)[1].any()


@pytest.mark.parametrize(
    ("store", "suffix"),
    [
        pytest.param(grey, ".png", id="0/1"),
        pytest.param(lambda one: palette(one, [(255, 255, 255), (0, 0, 0)]), ".gif", id="palette"),
        pytest.param(lambda one: white(one).convert("1"), ".tif", id="one bit"),
        pytest.param(lambda one: white(one).convert("F"), ".tif", id="float"),
        pytest.param(lambda one: Image.fromarray(one * np.uint16(65535)), ".png", id="16 bits"),
        pytest.param(lambda one: grey(one, (255, 0)).convert("RGB"), ".png", id="black on white"),
        pytest.param(rgb, ".png", id="blue"),
        pytest.param(lambda one: rgb(one, [(68, 1, 84), (253, 231, 37)]), ".png", id="matplotlib's colours"),
        pytest.param(lambda one: on_clear_layer(one, 0 * COLOURS), ".png", id="black on a clear layer"),
        pytest.param(white, ".jpg", id="JPEG"),
        pytest.param(lambda one: grey(one, (255, 0)), ".jpg", id="JPEG, black on white"),
        pytest.param(lambda one: resized(white(one)), ".png", id="grey edges"),
        pytest.param(lambda one: resized(rgb(one, [(255, 255, 255), (255, 0, 0)])), ".png", id="soft red on white"),
    ],
)
def test_one_class_however_stored(store, suffix):
    write(map(white, ONE_CLASS))
    labels, masks = read(write([f"a{k}.png" for k in range(4)], map(store, ONE_CLASS), suffix=suffix))
    assert labels == (1,)
    assert np.array_equal(masks, [ONE_CLASS] * 2)


def vessels(seed, width, size=600):
    random, picture = np.random.default_rng(seed), Image.new("L", (size, size))
    for _ in range(12):
        ImageDraw.Draw(picture).line(random.uniform(0, size, 6).tolist(), 255, width)
    return picture


@pytest.mark.parametrize(
    "soften",
    [
        lambda picture: picture.resize((150, 150), Image.Resampling.BILINEAR),
        lambda picture: picture.resize((150, 150), Image.Resampling.LANCZOS),
        lambda picture: picture.reduce(2),
        lambda picture: picture.filter(ImageFilter.GaussianBlur(2)),
    ],
    ids=["bilinear", "Lanczos", "halved", "blurred"],
)
def test_soft_masks_are_cut_at_half_of_the_data_sets_white_even_where_one_never_reaches_it(soften):
    soft = [soften(vessels(k, width)) for k, width in enumerate([12, 3, 2, 1])]
    assert np.array_equal(read(write(soft))[1][0], np.array(soft) >= 128)


def test_thin_labels_are_not_soft_edges():
    classes = np.max([(np.array(vessels(k, 1, 200)) > 0) * k for k in range(1, 4)], 0)
    labels, masks = read(write([grey(classes, (0, 85, 170, 255))]))
    assert labels == (85, 170, 255)
    assert np.array_equal(masks[0, 0], classes)


def test_an_interpolated_volume_is_cut_at_half(make):
    image, mask, _ = make.disc(0, (30, 26, 22))
    soft = ndimage.gaussian_filter(mask.astype(np.float32), 1)
    for name, voxels in {"scan": image, "soft": soft, "hard": (soft >= 0.5).astype(np.uint8)}.items():
        nibabel.save(nibabel.Nifti1Image(voxels, np.eye(4)), f"{name}.nii")
    Path("cases.csv").write_text("case,image,a,b\nc,scan.nii,soft.nii,hard.nii")
    assert "agree at Dice 1.00" in moseg.check("cases.csv").findings[0]


@pytest.mark.parametrize(
    ("second", "suffix", "message"),
    [
        (lambda k, one: grey(one, (0, 100, 200)), ".png", "number their labels differently"),
        (lambda k, one: grey(one, (0, 2, 1)), ".png", "what a marks as 1, b marks as 2"),
        (lambda k, one: grey(one, (0, 1, 1)), ".png", "what a marks as 2, b marks as 1"),
        (lambda k, one: grey(one, (0, 2, 1) if k == 4 else (0, 1, 2)), ".png", "c4: the labels 1 and 2 are exchanged"),
        (lambda k, one: white(one) if k == 2 else grey(one), ".png", r"b2\.png is black and white"),
        (lambda k, one: resized(rgb(one)), ".png", "several labels with blurred edges"),
        (lambda k, one: grey(one, (0, 128, 255)), ".jpg", "several labels with blurred edges"),
        (lambda k, one: grey(one), ".jpg", "JPEG of small numbers"),
    ],
)
def test_labels_that_cannot_be_trusted_are_refused(second, suffix, message):
    write(map(grey, TWO_CLASSES))
    table = write([f"a{k}.png" for k in range(5)], [second(*pair) for pair in enumerate(TWO_CLASSES)], suffix=suffix)
    with pytest.raises(InputError, match=message):
        read(table)


def test_two_colours_with_soft_edges_are_not_merged():
    with pytest.raises(InputError, match="soft edges"):
        read(write([resized(rgb(bars(1))), resized(rgb(bars(2)))]))


def test_an_object_that_cannot_be_told_from_its_background_needs_the_option():
    band = np.zeros((40, 48), np.uint8)
    band[:32] = 1
    table = write([white(band)] * 3)
    with pytest.raises(InputError, match="--object light"):
        read(table)
    assert np.array_equal(read(table, object="light")[1][0, 0], band)
    assert np.array_equal(read(table, object="dark")[1][0, 0], 1 - band)


def test_one_negative_among_the_masks_is_turned_only_if_another_observer_shows_it_to_be_one():
    with_negative = [grey(one, (255, 0)) if k == 2 else white(one) for k, one in enumerate(ONE_CLASS)]
    assert np.array_equal(read(write(map(white, ONE_CLASS), with_negative))[1], [ONE_CLASS] * 2)
    with pytest.raises(InputError, match=r"b2\.png has the object's shade all round its border"):
        read(write(with_negative, with_negative))
    assert np.array_equal(read("cases.csv", object="light")[1][1, 2], 1 - ONE_CLASS[2])


def test_values_are_chosen_from_a_plain_label_map():
    table = write(map(grey, TWO_CLASSES), [grey(one, (0, 2, 1)) for one in TWO_CLASSES])
    assert np.array_equal(
        read(write([f"a{k}.png" for k in range(5)]), structures=("2",))[1][0], np.equal(TWO_CLASSES, 2)
    )
    write([f"a{k}.png#1" for k in range(5)], [f"b{k}.png#2" for k in range(5)])
    assert np.array_equal(read(table)[1], [np.equal(TWO_CLASSES, 1)] * 2)
    write([f"a{k}.png" for k in range(5)], [f"b{k}.png#2#1" for k in range(5)])
    assert np.array_equal(read(table)[1], [TWO_CLASSES] * 2)


@pytest.mark.parametrize(
    ("cell", "structures", "message"),
    [
        ("#7", (), r"hold the values \[1, 2\]"),
        ("#GTV", (), "no structure called 'GTV'"),
        ("", ("GTV",), "plain label map"),
    ],
)
def test_a_choice_that_a_label_map_cannot_give_is_refused(cell, structures, message):
    write(map(grey, TWO_CLASSES))
    with pytest.raises(InputError, match=message):
        read(write([f"a{k}.png{cell}" for k in range(5)]), structures=structures)


def slicer(name, classes, segments):
    fields = {}
    for k, (segment, value) in enumerate(segments.items()):
        fields |= {f"Segment{k}_Name": segment, f"Segment{k}_Layer": "0", f"Segment{k}_LabelValue": str(value)}
    nrrd.write(name, classes.T[..., None], fields)
    return name


def test_a_structures_name_means_one_label_in_whatever_order_it_is_listed():
    file = slicer("both.seg.nrrd", bars(1, 2), {"liver": 1, "spleen": 2})
    lone = slicer("lone.seg.nrrd", bars(2), {"Spleen": 2})
    table = write([f"{file}#liver#spleen", f"{file}#liver#spleen", f"{file}#spleen#liver", f"{file}#spleen", lone])
    assert np.array_equal(read(table)[1][0], [bars(1, 2)] * 3 + [bars(2)] * 2)
    legend = validate(find_cases(table), moseg.Reading()).legend
    assert np.array_equal(read(write([f"{file}#spleen"]), legend)[1][0], [bars(2)])


def test_named_and_plain_masks_go_together():
    file = slicer("both.seg.nrrd", bars(1, 2), {"liver": 1, "spleen": 2})
    assert np.array_equal(read(write([file], [white(bars(2))]), structures=("spleen",))[1], [[bars(2) > 0]] * 2)
    with pytest.raises(InputError, match="plain label map"):
        read(write([file], [grey(bars(1, 2))]), structures=("spleen",))


def test_files_with_one_structure_each_must_hold_the_same_one():
    files = [slicer(f"{name}.seg.nrrd", bars(1), {name: 1}) for name in ("GTV", "gtv_2", "Bladder")]
    assert read(write(files[:2]))[0] == (1,)
    with pytest.raises(InputError, match=r"holds 'GTV.*holds 'Bladder'|holds 'gtv_2.*holds 'Bladder'"):
        read(write(files))
