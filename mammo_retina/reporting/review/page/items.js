// Joining a reader's decisions to the marks and true boxes of this report.
//
// A decision is { on, verdict, box, birads, className }. `on` is the box that she decided on,
// as { kind, box, className, birads }, and the last three are there only if she changed them.
// A decision holds no index or score, so it outlives the model whose mark it was about.
//
// An item is a mark, a true box, a box that she has drawn, or one that is "kept": accepted in
// another report, and matched by nothing in this one. `stands` says that its box is exported.
"use strict";

const Items = {
  // Boxes that overlap this much are taken for one mass.
  SAME_MASS: 0.5,
  SAME_BOX: 0.99,

  join(image, decisions) {
    const marks = image.marks.map(({ birads, density, malignancy, ...mark }, index) => ({
      ...this.item("mark", mark, index),
      estimates: { birads, density, malignancy },
    }));
    const truth = image.truth.map((lesion, index) => this.item("truth", lesion, index));
    const own = this.attach(decisions, [...marks, ...truth]);
    const items = [...own, ...marks, ...truth];
    for (const item of items) this.applyDecision(item);

    const others = [...own, ...marks];
    for (const item of others) item.truth = this.trueBoxOf(item, truth);
    const accepted = others.filter((item) => item.verdict === "accepted");
    for (const item of accepted) item.stands = !item.truth;
    for (const better of accepted.filter((item) => item.isByHand).reverse())
      if (!better.isReplaced) this.replaceBy(better, accepted);
    for (const lesion of truth)
      this.merge(
        lesion,
        accepted.filter((i) => i.truth === lesion),
      );

    const isCovered = (item) =>
      item.truth?.verdict === "accepted" || accepted.some((other) => this.isSameMass(item, other));
    for (const item of others) item.verdict ??= isCovered(item) ? "covered" : "undecided";
    return items;
  },

  item(kind, given, index) {
    const on = { kind, box: given.box, className: given.className, birads: given.birads };
    return { ...given, kind, index, on, id: `${kind}-${index}` };
  },

  /** Give each decision to the item that is most like it. Returns items for the accepted rest. */
  attach(decisions, given) {
    const pairs = decisions
      .flatMap((decision) => given.map((item) => [this.likeness(decision, item), decision, item]))
      .filter(([likeness]) => likeness)
      .sort(([a], [b]) => b - a);
    const attached = new Set();
    for (const [, decision, item] of pairs) {
      if (item.decision || attached.has(decision)) continue;
      item.decision = decision;
      attached.add(decision);
    }
    return decisions.flatMap((decision, index) => {
      if (attached.has(decision) || decision.verdict !== "accepted") return [];
      const kind = decision.on.kind === "drawn" ? "drawn" : "kept";
      return { ...this.item(kind, decision.on, index), decision };
    });
  },

  /** Another model's mark may lie a little apart. A true box may by now hold her correction. */
  likeness({ on, box = on.box }, item) {
    if (on.kind !== item.kind) return 0;
    const isMark = item.kind === "mark";
    const likeness = Math.max(iou(on.box, item.box), isMark ? 0 : iou(box, item.box));
    return likeness >= (isMark ? this.SAME_MASS : this.SAME_BOX) ? likeness : 0;
  },

  applyDecision(item) {
    if (!item.decision) return;
    const { on, ...said } = item.decision;
    // What she accepted is the box that she saw, whatever this model makes of it.
    if (item.kind === "mark" && said.verdict === "accepted")
      Object.assign(item, { on, box: on.box, className: on.className });
    Object.assign(item, said, { isByHand: item.kind === "drawn" || Boolean(said.box) });
  },

  /** One mass gets one row. A box placed by hand takes over the other's grade and true box. */
  replaceBy(better, accepted) {
    for (const worse of accepted) {
      const isOther = worse.truth && better.truth && worse.truth !== better.truth;
      if (worse === better || isOther || !this.isSameMass(worse, better)) continue;
      Object.assign(worse, { stands: false, isReplaced: true });
      if (better.decision.birads === undefined) better.birads ??= worse.birads;
      better.truth ??= worse.truth;
      better.stands = !better.truth;
    }
  },

  /** Whether she has moved or renamed this box, or one of the other kind that touches it. */
  isOutdated(item, items) {
    const isChanged = ({ decision }) => decision?.box || decision?.className;
    const touches = ({ kind, box, on }) =>
      kind !== item.kind && (overlap(box, item.box) || overlap(on.box, item.box));
    const scored = items.filter(({ kind }) => kind === "mark" || kind === "truth");
    return Boolean(isChanged(item)) || scored.some((other) => isChanged(other) && touches(other));
  },

  isSameMass(a, b) {
    return a.className === b.className && iou(a.box, b.box) >= this.SAME_MASS;
  },

  trueBoxOf(item, truth) {
    const hit = truth[item.hits];
    return hit && overlap(item.box, hit.box) ? hit : truth.find((t) => this.isSameMass(item, t));
  },

  /**
   * One mass gets one row, however many of its boxes are accepted. The true box stands, unless she
   * has rejected it, or has left it alone and placed another by hand.
   */
  merge(lesion, accepted) {
    const byHand = accepted.find((item) => item.isByHand && !item.isReplaced);
    const isRejected = lesion.verdict === "rejected";
    const standing = isRejected ? (byHand ?? accepted[0]) : (!lesion.isByHand && byHand) || lesion;
    if (!standing) return;
    const members = isRejected ? accepted : [lesion, ...accepted];
    for (const fact of ["birads", "className"]) {
      const said = members.find((item) => item.decision?.[fact] !== undefined);
      const value = (said?.decision ?? lesion)[fact];
      for (const item of members) item[fact] = value;
    }
    Object.assign(standing, { stands: true, row: lesion.row });
    if (accepted.length) lesion.verdict ??= standing === lesion ? "accepted" : "covered";
    lesion.verdict ??= "undecided";
  },
};
