"""Train LaTextGAN on movie plots, print generated sentences, and export it for TF Serving."""

from pathlib import Path

from keras_textgan import runtime, workflows
from keras_textgan.cli.arguments import get_training_options, parse_recipe_arguments
from keras_textgan.cli.console import configure_console, print_summary
from keras_textgan.data import grammar, named

arguments = parse_recipe_arguments(__doc__, "`wikipedia` or a file")
options = get_training_options(arguments)

source: object
with configure_console():
    if arguments.data is None:
        print("Training on synthetic plots from a grammar. For real ones, add --data wikipedia.")
        source, name = grammar.plots(), "synthetic"
        options = {"text_column": "Plot", "preset": "tiny", "minutes": 2.0} | options
    elif arguments.data == "wikipedia":
        source, name = named.wikipedia_plots(), "wikipedia"
        # The corpus is public, so its names and numbers are not redacted.
        options = {"text_column": "Plot", "privacy": False} | options
    else:
        source, name = arguments.data, Path(arguments.data).name.partition(".")[0]
    run_directory = arguments.out or Path("saved_models") / f"{name}-latextgan"

    print_summary(workflows.train(source, run_directory, "latextgan", **options))
    if not runtime.is_chief_process():
        raise SystemExit

    sentences = workflows.load(run_directory).generate(1000, seed=0)
    print("", *sentences[:10], "", sep="\n")
    if arguments.data is None:
        print(f"{sum(map(grammar.is_grammatical, sentences))} of 1,000 belong to the grammar.")
    print(f"Export: {workflows.export(run_directory, run_directory / 'export')}")
    print(f"Training curves: tensorboard --logdir {run_directory / 'logs'}")
