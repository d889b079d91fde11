from hsym.cli.main import main

main()
