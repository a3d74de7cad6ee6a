"""Draws the synthetic styles in this folder: python assets/draw_styles.py"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage
from scipy.spatial import KDTree

WIDTH, HEIGHT = 2048, 1536


def field(random: np.random.Generator, cells: int) -> np.ndarray:
    """Smooth noise with a deviation of 1."""
    values = ndimage.zoom(random.normal(size=(3 * cells, 4 * cells)), WIDTH / 4 / cells, order=3, mode="reflect")
    return (values - values.mean()) / values.std()


def autumn_strokes(random: np.random.Generator) -> Image.Image:
    """Loaded brush strokes that follow a flow, with bristle marks."""
    palette = np.array([(24, 44, 58), (30, 98, 104), (122, 40, 36), (204, 82, 34), (238, 156, 48), (250, 222, 160)])
    flow, shade = 0.9 * field(random, 1), 2.6 + 1.35 * field(random, 2)
    canvas = Image.new("RGB", (WIDTH, HEIGHT), (122, 60, 36))
    pen = ImageDraw.Draw(canvas)
    for width in np.sort(random.uniform(12, 44, 5200))[::-1]:
        path = [random.uniform((-40, -40), (WIDTH, HEIGHT))]
        for _ in range(random.integers(5, 11)):
            x, y = np.clip(path[-1], 0, (WIDTH - 1, HEIGHT - 1)).astype(int)
            path.append(path[-1] + 13 * np.array([np.cos(flow[y, x]), np.sin(flow[y, x])]))
        tone = np.clip(shade[y, x] + random.normal(0, 0.45), 0, len(palette) - 1)
        colour = np.array([np.interp(tone, range(len(palette)), channel) for channel in palette.T])
        side = np.array([-np.sin(flow[y, x]), np.cos(flow[y, x])])
        for offset in np.arange(-width / 2, width / 2, 3):
            light = 1 - 0.25 * offset / width + random.normal(0, 0.05)
            bristle = np.array(path[random.integers(2) : len(path) - random.integers(2)]) + offset * side
            pen.line(bristle.ravel().tolist(), tuple((colour * light).clip(0, 255).astype(int).tolist()), 6, "curve")
    return canvas.filter(ImageFilter.GaussianBlur(1))


def stained_glass(random: np.random.Generator) -> Image.Image:
    """Panes of uneven glass between lines of lead."""
    palette = np.array([(20, 50, 130), (30, 120, 180), (60, 160, 130), (240, 230, 190), (245, 180, 50), (190, 45, 50)])
    seeds = random.uniform((0, 0), (HEIGHT, WIDTH), (520, 2))
    distances, nearest = KDTree(seeds).query(np.indices((HEIGHT, WIDTH)).transpose(1, 2, 0), 2)
    inset = np.diff(distances**2)[..., 0] / (
        2 * np.linalg.norm(seeds[nearest[..., 0]] - seeds[nearest[..., 1]], axis=-1)
    )
    tones = 2.5 + 1.4 * field(random, 1)[tuple(seeds.astype(int).T)] + random.normal(0, 0.6, len(seeds))
    panes = palette[tones.round().clip(0, len(palette) - 1).astype(int)] * random.uniform(0.8, 1.1, (len(seeds), 1))
    light = (0.72 + 0.28 * np.tanh(inset / 18)) * (1 + 0.05 * field(random, 16)) * np.clip((inset - 4) / 2, 0.08, 1)
    return Image.fromarray((panes[nearest[..., 0]] * light[..., None]).clip(0, 255).astype(np.uint8))


if __name__ == "__main__":
    for draw in (autumn_strokes, stained_glass):
        picture = draw(np.random.default_rng(1)).resize((1280, 960), Image.Resampling.LANCZOS)
        picture.save(Path(__file__).parent / "styles" / f"{draw.__name__}.jpg", quality=88)
