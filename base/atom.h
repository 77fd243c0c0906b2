/* base/atom.h: interned, reference-counted strings. Equal atoms are the same pointer. One table
 * serves the whole process, which is safe for the pure core because nothing about the table can be
 * observed. */
#pragma once

#include "base/vec.h"

typedef const char *atom_t;

/* atom_new and atom_hold take a reference, and atom_drop releases one. All three accept NULL. */
atom_t atom_new(const char *text);
atom_t atom_hold(atom_t atom);
void atom_drop(atom_t atom);
/* Sets `*slot` to the atom for `text`. Returns true if that changed it. */
bool atom_assign(atom_t *slot, const char *text);

/* A list that owns its atoms. */
typedef VEC(atom_t) atoms_t;

void atoms_add(atoms_t *atoms, const char *text);
bool atoms_have(const atoms_t *atoms, atom_t atom);
/* Returns the first of `wanted` that is not among `atoms`, or NULL. */
atom_t atoms_first_missing(const atoms_t *atoms, const atoms_t *wanted);
bool atoms_equal(const atoms_t *a, const atoms_t *b);
/* Replaces what `to` held. */
void atoms_copy(atoms_t *to, const atoms_t *from);
void atoms_clear(atoms_t *atoms);
