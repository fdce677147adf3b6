from fanbench.cli.main import main

main()
