/* Runs racing.ga with no Python: racing [seed] [generations] */
#include "racing.h"

int main(int argc, char **argv) {
    evofuse_session run;
    int failed = evofuse_open(&run, &racing_pipeline, argc > 1 ? atoll(argv[1]) : 0, 2) ||
                 (argc > 2 && evofuse_set(&run, "generations", atof(argv[2]))) || evofuse_run(&run);
    if (failed) {
        fprintf(stderr, "%s\n", run.error);
    } else {
        char digest[65];
        evofuse_digest(&run, digest);
        printf("best %.17g\nlaps %.3f\ndigest %s\n", evofuse_fitness(&run, 0, 0), evofuse_output(&run, "laps", 0), digest);
    }
    evofuse_close(&run);
    return failed;
}
