// The heat map of what raised the whole-breast network's score: see domain/heat_map.py.
"use strict";

const Heat = {
  // As in the overlays.
  COLOUR: [255, 150, 0],
  HOTTEST_OPACITY: 0.6,

  /** `context` maps the file's pixels to the pane. Returns what the reader should know. */
  draw(context, { heatMaps }) {
    if (!heatMaps.length) return "";
    const grids = heatMaps.map(({ cells }) => Uint8Array.from(atob(cells), (c) => c.charCodeAt(0)));
    heatMaps.forEach(({ box: [x1, y1, x2, y2], columns }, at) =>
      context.drawImage(this.wash(grids[at], columns), x1, y1, x2 - x1, y2 - y1),
    );
    return grids.some((grid) => grid.some(Boolean)) ? "Heat map" : "Heat map: all cold";
  },

  /** A pixel for each cell, which the browser smooths as it enlarges them. */
  wash(grid, width) {
    const pixels = new ImageData(width, grid.length / width);
    grid.forEach((heat, at) =>
      pixels.data.set([...this.COLOUR, heat * this.HOTTEST_OPACITY], 4 * at),
    );
    const canvas = html("canvas", { width, height: pixels.height });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    return canvas;
  },
};
