from relift.cli import main

main()
