from moseg.cli import main

main(prog_name="moseg")
