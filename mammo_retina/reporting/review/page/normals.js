// The images that a reader called normal, and that training will not take for normal ones.
// The rule is that of `unboxed_finding` in datasets/annotations.py.
"use strict";

const DoubtedNormals = {
  SUSPICIOUS_BIRADS: 3,

  /** Why training leaves the image out, or nothing if it does not. */
  reason(image) {
    if (Work.status(image) !== "normal") return "";
    const { images } = image.exam;
    const breast = image.side ? images.filter(({ side }) => side === image.side) : [image];
    const isBenign = (region) => region.malignant === false;
    if (breast.some(({ cancer }) => cancer) && image.ignored.every(isBenign))
      return "the table says that this breast has cancer";
    if (image.ignored.length) return "";
    for (const view of breast) {
      const boxes = [...Work.masses(view), ...view.ignored];
      const box = boxes.find(({ birads }) => birads >= this.SUSPICIOUS_BIRADS);
      if (box) return `${Wording.view(view)} has a box of BI-RADS ${box.birads}`;
    }
    if (breast.some(({ isRatedSuspicious }) => isRatedSuspicious))
      return "the source table rates this breast BI-RADS 3 or more";
    return image.namesFinding ? "the source table names a finding in it" : "";
  },

  lines() {
    return EXAMS.flatMap(({ images }) => images).flatMap((image) => {
      const [reason, view] = [this.reason(image), Wording.view(image)];
      return reason ? `${image.exam.title}, ${view || image.title}: ${reason}.` : [];
    });
  },
};
