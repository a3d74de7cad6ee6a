"""Synthetic pictures with the marks that photographs lack: brush strokes, pencil lines and flat printed shapes."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

SIDE = 1024
Colour = tuple[int, ...]


def _field(random: Generator) -> np.ndarray:
    """Smooth noise over the picture, with a deviation of about 1."""
    cells = int(random.integers(3, 12))
    return ndimage.zoom(random.normal(size=(cells, cells)), SIDE / 8 / cells, order=3, mode="reflect")


def _at(field: np.ndarray, point: np.ndarray) -> float:
    x, y = np.clip(point // 8, 0, len(field) - 1).astype(int)
    return field[y, x]


def _path(random: Generator, flow: np.ndarray, stride: float, scatter: float) -> np.ndarray:
    points = [random.uniform(0, SIDE, 2)]
    turn = random.normal(0, scatter)
    for _ in range(random.integers(2, 9)):
        angle = _at(flow, points[-1]) + turn
        points.append(points[-1] + stride * np.array([np.cos(angle), np.sin(angle)]))
    return np.array(points)


def _colour(values: np.ndarray) -> Colour:
    return tuple(values.clip(0, 255).astype(int).tolist())


def _palette(random: Generator) -> np.ndarray:
    """Six colours from dark to light."""
    greys = np.sort(random.uniform(10, 245, (6, 1)), axis=0)
    return greys + random.normal(0, random.uniform(8, 55), (6, 3))


def brush_strokes(random: Generator) -> Image.Image:
    palette = _palette(random)
    flow = random.uniform(0.3, 2) * _field(random)
    shade = 2.5 + 1.5 * _field(random)
    broadest = random.uniform(6, 36)
    scatter = random.uniform(0.05, 0.7)
    canvas = Image.new("RGB", (SIDE, SIDE), _colour(palette[2]))
    pen = ImageDraw.Draw(canvas, "RGBA")
    for width in np.sort(random.uniform(2, broadest, 3000))[::-1]:
        path = _path(random, flow, 4 + broadest / 2, scatter)
        tone = int(np.clip(_at(shade, path[0]) + random.normal(0, 0.8), 0, 5))
        colour = palette[tone] + random.normal(0, 8, 3)
        for _ in range(int(width // 4) + 1):
            bristle = path + random.uniform(-width / 2, width / 2, 2)
            paint = (*_colour(colour * random.normal(1, 0.07)), int(random.integers(120, 256)))
            pen.line(bristle.ravel().tolist(), paint, int(2 + width / 3), "curve")
    return canvas.filter(ImageFilter.GaussianBlur(random.uniform(0.3, 1.2)))


def pencil_lines(random: Generator) -> Image.Image:
    flow = random.uniform(0.1, 1.5) * _field(random) + random.uniform(0, np.pi)
    darkness = _field(random)
    ink = _colour(random.uniform(0, 90) + random.normal(0, 10, 3))
    canvas = Image.new("RGB", (SIDE, SIDE), _colour(random.uniform(190, 250) + random.normal(0, 8, 3)))
    pen = ImageDraw.Draw(canvas, "RGBA")
    for _ in range(random.integers(500, 4000)):
        path = _path(random, flow, random.uniform(4, 24), 0.8)
        if _at(darkness, path[0]) < random.normal(0, 0.5):
            continue
        for line in range(random.integers(1, 6)):
            hatched = path + line * 5 + random.normal(0, 0.8, path.shape)
            pen.line(hatched.ravel().tolist(), (*ink, int(random.integers(25, 220))), int(random.integers(1, 4)))
    return canvas.filter(ImageFilter.GaussianBlur(0.6))


def printed_shapes(random: Generator) -> Image.Image:
    palette = _palette(random)
    outline = _colour(palette[0] / 2) if random.random() < 0.7 else None
    canvas = Image.new("RGB", (SIDE, SIDE), _colour(palette[5]))
    pen = ImageDraw.Draw(canvas)
    for radius in np.sort(5 / random.uniform(0.015, 1, random.integers(150, 1500)))[::-1]:
        angles = np.linspace(0, 2 * np.pi, random.choice([3, 4, 5, 40, 40]), endpoint=False)
        lobes = 1 + random.uniform(0, 0.4) * np.sin(random.integers(1, 8) * angles)
        corners = np.stack([np.cos(angles), np.sin(angles)], 1) * lobes[:, None]
        shape = corners @ random.normal(0, radius, (2, 2)) + random.uniform(0, SIDE, 2)
        pen.polygon(shape.ravel().tolist(), _colour(random.choice(palette)))
        if outline:
            pen.line([*shape.ravel(), *shape[0]], outline, int(random.integers(1, 5)), "curve")
    return canvas.filter(ImageFilter.GaussianBlur(0.7))


KINDS = (brush_strokes, brush_strokes, pencil_lines, printed_shapes)
