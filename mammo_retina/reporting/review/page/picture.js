// An image's pixels at their full depth, and drawing them through the reader's window.
//
// A page on disk may not read an image file's pixels, so they come in scripts: see previews.py.
// Each script is a patch: a copy of the whole image, or a tile of the original. Only those in sight
// are loaded, and only once the zoom needs them.
"use strict";

class Picture {
  /** `onChange` is called when a patch has arrived, and `onError` if the first copy cannot. */
  constructor(image, onChange, onError) {
    Object.assign(this, { onChange, onError });
    const patch = ([file, box, scale]) => ({ file, box, scale, state: "absent" });
    [this.copies, this.tiles] = [image.copies.map(patch), image.tiles.map(patch)];
    this.patches = [...this.copies, ...this.tiles];
  }

  get isShown() {
    return this.copies[0].state === "ready";
  }

  get isLoading() {
    return this.patches.some((patch) => patch.state === "loading");
  }

  /** Whether the report lacks the original's pixels, however far she zooms. */
  get isSmall() {
    return this.patches.at(-1).scale < 1;
  }

  /** Returns what the reader should know of the pixels in sight. */
  draw(canvas, viewport) {
    const density = devicePixelRatio;
    [canvas.width, canvas.height] = viewport.paneSize.map((side) => Math.round(side * density));
    const { inSight } = viewport;
    const enough = this.copies.findIndex((copy) => copy.scale >= viewport.scale * density);
    const copies = enough < 0 ? this.copies : this.copies.slice(0, enough + 1);
    const tiles = enough < 0 ? this.tiles.filter(({ box }) => overlap(box, inSight)) : [];
    for (const patch of [...copies, ...tiles]) if (patch.state === "absent") this.load(patch);
    const isReady = (patch) => patch.state === "ready";
    const copy = copies.findLast(isReady);
    if (!copy) return "Loading…";

    const context = canvas.getContext("2d");
    context.setTransform(new DOMMatrix().scale(density).multiply(viewport.matrix));
    const hasOriginal = tiles.length > 0 && tiles.every(isReady);
    // Under the tiles the smallest copy will do, since it only fills the seams between them.
    if (hasOriginal && this.isShown) this.drawPatch(context, this.copies[0]);
    context.imageSmoothingQuality = "high";
    for (const patch of hasOriginal ? tiles : [copy]) this.drawPatch(context, patch);

    if (hasOriginal || copy.scale === 1) return "Original pixels";
    return `Reduced to ${Wording.percent(copy.scale)}${this.remedy([...copies, ...tiles])}`;
  }

  remedy(wanted) {
    if (this.isSmall) return ": this small report lacks fine detail";
    if (wanted.some(({ state }) => state === "missing")) return ": files of the report are missing";
    return wanted.some(({ state }) => state === "loading") ? ": loading…" : ": zoom in for more";
  }

  drawPatch(context, patch) {
    const window = [State.brightness, State.contrast, State.inverted].join();
    if (patch.window !== window) this.paint(Object.assign(patch, { window }));
    const [x1, y1, x2, y2] = patch.box;
    context.drawImage(patch.canvas, x1, y1, x2 - x1, y2 - y1);
  }

  /** The opaque grey that each of a patch's levels has in the reader's window. */
  colours({ levels, black, white }) {
    const bytes = new Uint8ClampedArray(4 * levels.length).fill(255);
    const gain = 2 ** State.contrast * (State.inverted ? -1 : 1);
    levels.forEach((level, index) => {
      const fromMiddle = (level - black) / (white - black) - 0.5 + State.brightness;
      bytes.fill(255 * (0.5 + gain * fromMiddle), 4 * index, 4 * index + 3);
    });
    return new Uint32Array(bytes.buffer);
  }

  paint(patch) {
    const [{ indices, size }, colours] = [patch, this.colours(patch)];
    patch.canvas ??= html("canvas", { width: size[0], height: size[1] });
    const painted = new ImageData(...size);
    const pixels = new Uint32Array(painted.data.buffer);
    for (let at = 0; at < pixels.length; at += 1) pixels[at] = colours[indices[at]];
    patch.canvas.getContext("2d").putImageData(painted, 0, 0);
  }

  /** A patch that is missing leaves a smaller copy, which says that it is reduced. */
  async load(patch) {
    patch.state = "loading";
    try {
      const packed = await Picture.run(`report/previews/${patch.file}`);
      const [levels, indices] = await Promise.all(
        [packed.levels, packed.indices].map(Picture.unpack),
      );
      Object.assign(patch, packed, { levels, indices, state: "ready" });
    } catch {
      patch.state = "missing";
      if (patch === this.copies[0]) return this.onError();
    }
    // Drawing is slow, so tiles are drawn when the last has arrived.
    if (patch === this.copies[0] || !this.isLoading) this.onChange();
  }

  static run(src) {
    const script = html("script", { src });
    return new Promise((resolve, reject) => {
      Object.assign(script, { onload: () => resolve(script.patch), onerror: reject });
      document.head.append(script);
    }).finally(() => script.remove());
  }

  /** The inverse of `_pack` in previews.py. */
  static async unpack(base64) {
    const text = atob(base64);
    const packed = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at += 1) packed[at] = text.charCodeAt(at);
    const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const values = new Uint16Array(bytes.length / 2);
    for (let at = 0, value = 0; at < values.length; at += 1) {
      const step = bytes[at] | (bytes[at + values.length] << 8);
      values[at] = value = (value + ((step >> 1) ^ -(step & 1))) & 0xffff;
    }
    return values;
  }
}
