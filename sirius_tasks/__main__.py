from sirius_tasks.cli.main import main

main()
