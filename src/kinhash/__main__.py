from kinhash.cli import main

main()
