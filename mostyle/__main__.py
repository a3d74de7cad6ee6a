from mostyle.cli import main

main(prog_name="mostyle")
