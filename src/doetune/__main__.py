from doetune.cli.app import main

main()
