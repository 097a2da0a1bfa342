"""What each command's help shows as examples: the arguments after its name."""

EXAMPLES = {
    "demo": ["", "--serve"],
    "index": ["~/Pictures", "--words", "products --vectors embeddings.npy"],
    "search": [
        "cat.jpg",
        '--text "a dog on a beach" --after 2021',
        "cat.jpg -k 20 --sheet found.png",
    ],
    "teach": ["--folders", "--labels labels.csv", "--undo"],
    "suggest": ["", "--classes cat,dog,car"],
    "review": ["-k 20"],
    "clusters": ["", "--json"],
    "duplicates": ["", "--move-to ~/Spares --dry-run"],
    "serve": ["", "-C ~/Pictures --port 8080"],
    "info": ["", "--json"],
    "check": ["", "--repair"],
    "export": ["codes.parquet", "--vectors vectors.npy", "--labels labels.csv"],
    "fit": ["features.npy --labels labels.npy --bits 64 -o model.npz"],
    "encode": ["model.npz features.npy -o codes.npy"],
    "evaluate": ["features.npy --labels labels.npy --methods kinhash,itq --bits 32,64"],
    "reproduce": ["mfkh-cifar10 --data cifar --out results --quick"],
}
