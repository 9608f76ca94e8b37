/* Runs `argv[1]` small tests, each in a child, and prints the checksum of `argv[2]` rounds. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "small_test.h"

int main(int argc, char **argv) {
  for (int left = atoi(argv[1]), status; left > 0; left--) {
    if (fork() == 0) exit(small_test() != 45);
    if (wait(&status) < 0 || status != 0) return 1;
  }
  printf("%u", compute(atoi(argv[2])));
}
