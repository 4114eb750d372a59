/* Preloaded, this starts a program again under the emulator $PORTYARD_EMULATOR, if the program lies
   under the folder $PORTYARD_EMULATED_TREE. On any trouble the program just runs natively. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void emulate(int argc, char **argv) {
  /* The emulator starts a program's children natively, so they must not inherit the mark. It is
     changed in place, since some runtimes find the auxiliary vector by the end of the environment. */
  char *mark = getenv("PORTYARD_IN_EMULATOR");
  if (mark && *mark == '1') {
    *mark = '0';
    return;
  }
  char *emulator = getenv("PORTYARD_EMULATOR"), *tree = getenv("PORTYARD_EMULATED_TREE");
  char program[PATH_MAX] = "";
  if (!emulator || !tree || argc < 1 || readlink("/proc/self/exe", program, sizeof program - 1) < 0 ||
      strncmp(program, tree, strlen(tree)) != 0)
    return;
  char *head[] = {emulator, "-E", "PORTYARD_IN_EMULATOR=1", "-0", argv[0], program};
  char **args = malloc(sizeof head + argc * sizeof *argv);
  if (!args) return;
  memcpy(args, head, sizeof head);
  memcpy(args + sizeof head / sizeof *head, argv + 1, argc * sizeof *argv);
  execv(emulator, args);
  free(args);
}
