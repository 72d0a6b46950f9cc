#!/usr/bin/env bash
# Makes detector.keras and detector.onnx in the current folder, as the bundled ones were made.
set -euo pipefail
training=${1:?usage: train_bundled.sh TRAIN_CSV VAL_CSV}
validation=${2:?usage: train_bundled.sh TRAIN_CSV VAL_CSV}

train() {
    mammo-retina train csv "$training" --val-annotations "$validation" --snapshot-path "$@"
}

train first --precision mixed_bfloat16
train second --weights first/last.keras --precision mixed_bfloat16 \
    --box-weight 0.25 --lr 4e-4 --epochs 4 --steps 450 --seed 1
mammo-retina convert-model second/best.keras second.keras
train third --weights second.keras --box-weight 0.25 --lr 4e-4 --epochs 4 --steps 600 --seed 2
mammo-retina convert-model third/best.keras third.keras
train fourth --weights third.keras --precision mixed_bfloat16 --augment blur+noise \
    --box-weight 0.25 --lr 6e-4 --tile-size 224 --batch-size 16 --epochs 8 --steps 650 --seed 3

mammo-retina convert-model third.keras mean.keras --average-with fourth/best.keras
train calibrated --weights mean.keras --sharpen --freeze-backbone --lr 0 --epochs 1 --steps 1
mammo-retina convert-model calibrated/best.keras detector.keras
mammo-retina convert-model detector.keras detector.onnx --int8 "$training"
