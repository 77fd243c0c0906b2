#include <stdio.h>

#include "cli/command.h"

/* The build makes these from the files of the same names in deploy/. */
extern const char application_crd[], yunikorn_application_crd[], kueue_crds[];

static enum exit_status print_crds(const struct arguments *arguments)
{
    fputs(application_crd, stdout);
    if (arguments->yunikorn)
        printf("---\n%s", yunikorn_application_crd);
    if (arguments->kueue)
        printf("---\n%s", kueue_crds);
    return EXIT_DONE;
}

const struct command crds_command = {
    .name = "crds",
    .synopsis = "[--yunikorn] [--kueue]",
    .summary = "print the CustomResourceDefinitions, for kubectl apply -f -",
    .details =
        "Prints the definition of the Application object:\n\n"
        "  monoq crds | kubectl apply -f -\n\n"
        "  --yunikorn   also print one for YuniKorn's former Application\n"
        "  --kueue      also print some for Kueue's kinds, for a cluster that lacks Kueue's own\n",
    .options = OPTION_DIALECTS,
    .run = print_crds,
};
