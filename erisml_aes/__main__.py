from erisml_aes.cli import main

main()
