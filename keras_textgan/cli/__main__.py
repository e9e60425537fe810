from keras_textgan.cli.main import main

main()
