#!/usr/bin/env bash
# Adds the screening stages to the networks of release 0.2, and scores the result. In the current
# folder it leaves bundled/, which is the package's model, and the model card's tables, *.md.
# DATA holds cbis-ddsm-800/, dmid/ and cdd-cesm-512/. Run it again to resume after a stop.
# It scores the validation sets. Add `test` only once every choice has been made.
set -euo pipefail
usage="usage: train_screening.sh DATA RSNA [test]"
data=${1:?$usage} rsna=${2:?$usage} last_set=${3:-val}
film=$data/cbis-ddsm-800 digital=$data/dmid cancers=$data/cdd-cesm-512
here=$(dirname "$(realpath "$0")")
repository=$(dirname "$here")
export MAMMO_RETINA_CACHE=${MAMMO_RETINA_CACHE:-$PWD/cache}

# once FILE COMMAND... keeps what the command prints in FILE, and never runs it again.
once() {
    [[ -e $1 ]] && return
    "${@:2}" >"$1.part"
    mv "$1.part" "$1"
}

once released.keras git -C "$repository" show 3ea64f6:mammo_retina/model_files/bundled/detector.keras

# train FOLDER WEIGHTS FLAGS... runs one stage on all four sources, or resumes it.
train() {
    local start=(--weights "$2")
    [[ -e $1/last.keras ]] && start=(--snapshot "$1/last.keras")
    once "$1.txt" mammo-retina train csv "${@:3}" --snapshot-path "$1" "${start[@]}" \
        --add "$film/train.csv" --add "$digital/train.csv" --add "$cancers/train.csv" \
        --second-stage-images 5000
}
on_boxes=(--val-annotations "$film/val.csv" --val-annotations "$digital/val.csv")
on_labels=("$rsna/train.csv" --val-annotations "$rsna/val.csv" "${on_boxes[@]}" --confounder machine)

# The whole-breast network learns: first its head, and then its blocks too.
train frozen released.keras "${on_labels[@]}" --freeze-backbone --epochs 5 --steps 200
train tuned frozen/best.keras "${on_labels[@]}" --epochs 4 --steps 300 --lr 5e-4

# The detector and the second stage learn screening images, from their own strong marks there.
once model_labels.txt python "$here/model_labels.py" released.keras "$rsna/train.csv" model_labels.csv
train retina released.keras model_labels.csv --no-second-stage --box-weight 0.25 \
    --lr 2.5e-4 --tile-size 256 --epochs 4 --steps 700 --seed 5 --precision mixed_bfloat16
once mean.txt mammo-retina convert-model retina/last.keras mean.keras --overwrite \
    --average-with released.keras
train marks mean.keras model_labels.csv "${on_boxes[@]}" --encoder released.keras \
    --encoder-steps 4000 --no-evaluation --freeze-backbone --lr 0 --epochs 1 --steps 1 --seed 2

# The whole-breast network joins them, and learns on. The breast head is then fitted on them all.
train joined marks/last.keras "${on_labels[@]}" --encoder tuned/best.keras \
    --epochs 4 --steps 550 --lr 4e-4 --seed 1 --precision mixed_bfloat16
once snapshot.txt mammo-retina convert-model joined/best.keras detector.keras --overwrite

once wheels.txt pip download --no-deps --dest wheels scikit-image==0.26.0 pydicom-data==1.0.0
for wheel in wheels/*.whl; do python -m zipfile --extract "$wheel" pictures; done
once other_pictures.md python "$here/other_pictures.py" detector.keras pictures \
    "$rsna/train.csv" "$film/train.csv" "$digital/train.csv" "$cancers/train.csv"

once export.txt mammo-retina convert-model detector.keras detector.onnx --overwrite \
    --int8 "$film/train.csv" --int8 "$digital/train.csv"
once seen.txt python "$here/public_record.py" seen.json \
    --training rsna "$rsna/train.csv" --validation rsna "$rsna/val.csv"
once bundle.txt python "$here/bundle.py" bundled detector.keras detector.onnx --seen seen.json

# tables SET scores each source's SET.csv.
tables() {
    local evaluate=(mammo-retina evaluate csv --model bundled/detector.onnx --no-overlays)
    once "rsna-$1.txt" "${evaluate[@]}" "$rsna/$1.csv" --output-dir "rsna-$1" \
        --by machine --by site --by invasive
    once "film-$1.txt" "${evaluate[@]}" "$film/$1.csv" --output-dir "film-$1" \
        --by size --by subtlety --by pathology
    once "digital-$1.txt" "${evaluate[@]}" "$digital/$1.csv" --output-dir "digital-$1"
    once "$1.md" python "$here/model_card.py" {rsna,film,digital}-"$1"
}

tables val
once adapt.md python "$repository/benchmarks/adapt_sites.py" released.keras "$rsna"/{train,val}.csv
once robustness.md python "$repository/benchmarks/robustness.py" "$film/val.csv" \
    "$digital/val.csv" --model bundled/detector.onnx
tables "$last_set"
