/* Runs `argv[1]` small tests, each in a child, and prints the checksum of `argv[2]` rounds.
 * Then it prints its CPU time, which the sandbox around it does not pass on. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "small_test.h"

static double seconds(int whose) {
  struct rusage used;
  getrusage(whose, &used);
  return used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv) {
  for (int left = atoi(argv[1]), status; left > 0; left--) {
    if (fork() == 0) exit(small_test() != 45);
    if (wait(&status) < 0 || status != 0) return 1;
  }
  printf("%u ", compute(atoi(argv[2])));
  printf("%f", seconds(RUSAGE_SELF) + seconds(RUSAGE_CHILDREN));
}
