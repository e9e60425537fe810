"""Train CS-GAN on labeled texts, print samples for each label, and export it for TF Serving."""

from pathlib import Path

from keras_textgan import data, runtime, workflows
from keras_textgan.cli.arguments import get_training_options, parse_recipe_arguments
from keras_textgan.cli.console import configure_console, print_summary
from keras_textgan.data import grammar

MAX_PRINTED_LABELS = 20

arguments = parse_recipe_arguments(__doc__, "a labeled file")
options = get_training_options(arguments)

source: object
with configure_console():
    if arguments.data is None:
        print("Training on synthetic sentences from a grammar. For other data, add --data FILE.")
        source, name = data.read(grammar.plots(), "Plot", "Genre", sentences=True), "synthetic"
        options = {"preset": "tiny", "minutes": 2.0} | options
    else:
        source, name = arguments.data, Path(arguments.data).name.partition(".")[0]
    run_directory = arguments.out or Path("saved_models") / f"{name}-csgan"

    print_summary(workflows.train(source, run_directory, "csgan", **options))
    if not runtime.is_chief_process():
        raise SystemExit

    model = workflows.load(run_directory)
    for label in model.label_names[:MAX_PRINTED_LABELS]:
        print(f"\n{label}:", *model.generate(3, seed=0, label=label), sep="\n  ")
    print(f"\nExport: {workflows.export(run_directory, run_directory / 'export')}")
    print(f"Training curves: tensorboard --logdir {run_directory / 'logs'}")
