// The FROC curves, with a dot on each where the threshold stands.
"use strict";

const Froc = {
  AREA: { left: 36, right: 250, top: 6, bottom: 94 },
  COLOURS: ["#f2f5f8", "#5cc8ff", "#5fd6a0", "#ffc65c", "#ff8a9b", "#929dab"],
  RIVAL_COLOUR: "#c9a2ff",
  curves: [],

  x(fppi) {
    const { left, right } = this.AREA;
    return left + (right - left) * Math.min(fppi / REPORT.fppiLimit, 1);
  },

  y(sensitivity) {
    return this.AREA.bottom - (this.AREA.bottom - this.AREA.top) * sensitivity;
  },

  /** In a comparison, the two models' curves are the only ones. */
  chooseCurves() {
    const { curves, rival, model, cutOff } = REPORT;
    const own = (curve, index) => ({
      ...curve,
      cutOff,
      colour: this.COLOURS[index % this.COLOURS.length],
      threshold: "threshold",
    });
    if (!rival || !curves.length) return curves.map(own);
    const { name: label, points } = rival;
    return [
      { ...own(curves[0], 0), label: model },
      {
        label,
        points,
        cutOff: rival.cutOff,
        colour: this.RIVAL_COLOUR,
        threshold: "rivalThreshold",
      },
    ];
  },

  start() {
    this.curves = this.chooseCurves();
    byId("froc").hidden = !this.curves.length;
    this.dots = svg("g", {});
    const lines = this.curves.map((curve, index) => this.line(curve, index)).reverse();
    byId("froc-plot").append(...this.axes(), ...lines, this.dots);
    byId("froc-plot").onclick = (event) => this.pickThreshold(event);
    const endsEarly = this.curves.some((curve) => this.end(curve) < REPORT.fppiLimit);
    Notices.warn("froc-end", endsEarly ? "A curve ends where its marks were cut off." : "");
  },

  /** The false marks per image up to which a curve was measured, or cannot rise any more. */
  end({ points, cutOff }) {
    const [, fppi, sensitivity] = points.at(-1) ?? [0, 0, 0];
    return cutOff && sensitivity < 1 ? fppi : Infinity;
  },

  label: (x, y, text, more = {}) => svg("text", { x, y, "text-anchor": "middle", ...more }, text),

  swatch: (fill) => svg("svg", { viewBox: "0 0 2 2" }, svg("circle", { cx: 1, cy: 1, r: 1, fill })),

  axes() {
    const { left, right, top, bottom } = this.AREA;
    const { label } = this;
    const across = Array.from({ length: Math.floor(REPORT.fppiLimit) + 1 }, (_, fppi) => [
      svg("path", { class: "grid", d: `M${this.x(fppi)} ${top}V${bottom}` }),
      label(this.x(fppi), bottom + 13, String(fppi)),
    ]);
    const up = [0, 0.5, 1].map((share) => [
      svg("path", { class: "grid", d: `M${left} ${this.y(share)}H${right}` }),
      label(left - 5, this.y(share) + 3, String(100 * share), { "text-anchor": "end" }),
    ]);
    return [
      ...across.flat(),
      ...up.flat(),
      label((left + right) / 2, bottom + 25, "False marks per image"),
      label(-(top + bottom) / 2, 8, "Sensitivity, %", { transform: "rotate(-90)" }),
    ];
  },

  line(curve, index) {
    const { points, colour } = curve;
    const steps = points
      .filter(([, fppi]) => fppi <= REPORT.fppiLimit)
      .map(([, fppi, sensitivity]) => `H${this.x(fppi)}V${this.y(sensitivity)}`);
    return svg("path", {
      class: "curve",
      d: `M${this.x(0)} ${this.y(0)}${steps.join("")}H${this.x(this.end(curve))}`,
      stroke: colour,
      "stroke-width": index ? 1 : 2,
    });
  },

  /** The threshold of the first curve's last point at or before the click. */
  pickThreshold(event) {
    const { x } = pointIn(byId("froc-plot"), event);
    const within = ([, fppi]) => fppi <= REPORT.fppiLimit && this.x(fppi) <= x;
    const point = this.curves[0].points.findLast(within);
    if (point) State.update({ threshold: SCORES.plainest(point[0]) });
  },

  render() {
    const dots = [];
    const legend = this.curves.map(({ label, points, colour: fill, threshold }) => {
      const [, fppi, sensitivity] = points.findLast(([score]) => score >= State[threshold]) ?? [
        0, 0, 0,
      ];
      const inPlot = fppi <= REPORT.fppiLimit;
      if (inPlot)
        dots.unshift(svg("circle", { cx: this.x(fppi), cy: this.y(sensitivity), r: 3.5, fill }));
      return html(
        "li",
        {},
        this.swatch(fill),
        html("span", {}, label),
        html(
          "b",
          {},
          inPlot ? `${Wording.percent(sensitivity)} at ${fppi.toFixed(2)}` : "off the plot",
        ),
      );
    });
    this.dots.replaceChildren(...dots);
    byId("froc-legend").replaceChildren(...legend);
  },
};
