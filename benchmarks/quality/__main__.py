from benchmarks.quality.command import main

main()
