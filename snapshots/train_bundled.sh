#!/usr/bin/env bash
# Makes detector.keras and detector.onnx in the current folder, by the bundled model's recipe.
# DATA holds cbis-ddsm-800/, dmid/ and cdd-cesm-512/. Run it again to resume after a stop.
set -euo pipefail
data=${1:?usage: train_bundled.sh DATA}
film=$data/cbis-ddsm-800 digital=$data/dmid cancers=$data/cdd-cesm-512

# train FOLDER FIRST_WEIGHTS FLAGS...
train() {
    local folder=$1 start=(--weights "$2")
    [[ $2 == imagenet ]] && start=(--imagenet-weights)
    [[ -e $folder/last.keras ]] && start=(--snapshot "$folder/last.keras")
    mammo-retina train csv "$film/train.csv" --snapshot-path "$folder" "${start[@]}" "${@:3}"
}

convert() {
    [[ -e $2 ]] || mammo-retina convert-model "$@"
}

# The detector learns from film.
on_film=(--val-annotations "$film/val.csv" --no-second-stage)
train run-1 imagenet "${on_film[@]}" --precision mixed_bfloat16
on_film+=(--box-weight 0.25)
train run-2 run-1/last.keras "${on_film[@]}" --precision mixed_bfloat16 \
    --lr 4e-4 --epochs 4 --steps 450 --seed 1
convert run-2/best.keras 2.keras
train run-3 2.keras "${on_film[@]}" --lr 4e-4 --epochs 4 --steps 600 --seed 2
convert run-3/best.keras 3.keras
# The bundled model's run was stopped after six of these eight epochs. Its best was the second.
train run-4 3.keras "${on_film[@]}" --precision mixed_bfloat16 --augment blur+noise \
    --lr 6e-4 --tile-size 224 --batch-size 16 --epochs 8 --steps 650 --seed 3
convert 3.keras film.keras --average-with run-4/best.keras

# It learns digital images too. The average keeps more of what it knew of film.
on_all=(--add "$digital/train.csv" --add "$cancers/train.csv" --box-weight 0.25 --no-second-stage)
train run-5 film.keras "${on_all[@]}" --lr 2.5e-4 --tile-size 256 --epochs 3 --steps 300 --seed 4
convert film.keras mixed.keras --average-with run-5/last.keras

# The encoder is tuned twice on that detector's candidates, and the second stage is then fitted at
# the scale at which the detector is to run. None of these runs changes the detector.
second_stage=(
    --add "$digital/train.csv" --sharpen --second-stage-images 2000
    --val-annotations "$film/val.csv" --val-annotations "$digital/val.csv" --no-evaluation
    --freeze-backbone --lr 0 --epochs 1 --steps 1
)
dinov2=$(hf download --quiet facebook/dinov2-small model.safetensors)
train run-6 mixed.keras "${second_stage[@]}" --encoder "$dinov2" --encoder-steps 3000
train run-7 run-6/last.keras "${second_stage[@]}" --encoder-steps 1750 --seed 1
train run-8 run-7/last.keras "${second_stage[@]}" --detector-scale 0.9

convert run-8/last.keras detector.keras
convert detector.keras detector.onnx --int8 "$film/train.csv" --int8 "$digital/train.csv"
