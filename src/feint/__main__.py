from feint.cli.main import main

main()
