#include "base/atom.h"

#include "base/map.h"

struct interned {
    size_t references;
    char text[];
};

static struct map table;

/* A few texts, such as the keys of labels, come again and again. This finds them without the
 * table's keyed hash, and texts that collide here only fall back on that. */
static struct interned *recent[256];

static struct interned **recent_slot(const char *text, size_t size)
{
    return &recent[hash_bytes(text, size) % ARRAY_COUNT(recent)];
}

atom_t atom_new(const char *text)
{
    if (!text)
        return NULL;
    size_t size = strlen(text);
    struct interned **slot = recent_slot(text, size), *interned = *slot;
    if (!interned || strcmp(interned->text, text) != 0)
        interned = map_get_bytes(&table, text, size);
    if (!interned) {
        interned = xcalloc(1, sizeof *interned + size + 1);
        memcpy(interned->text, text, size + 1);
        map_put_bytes(&table, interned->text, size, interned);
    }
    *slot = interned;
    interned->references++;
    return interned->text;
}

atom_t atom_hold(atom_t atom)
{
    if (atom)
        CONTAINER_OF(atom, struct interned, text)->references++;
    return atom;
}

void atom_drop(atom_t atom)
{
    if (!atom)
        return;
    struct interned *interned = CONTAINER_OF(atom, struct interned, text);
    if (--interned->references)
        return;
    size_t size = strlen(atom);
    *recent_slot(atom, size) = NULL;
    map_remove_bytes(&table, atom, size);
    free(interned);
    /* Free the empty table, so that a leak checker sees memory left only if an atom leaked. */
    if (!table.count)
        map_clear(&table);
}

bool atom_assign(atom_t *slot, const char *text)
{
    atom_t atom = atom_new(text);
    bool changed = atom != *slot;
    atom_drop(*slot);
    *slot = atom;
    return changed;
}

void atoms_add(atoms_t *atoms, const char *text)
{
    VEC_PUSH(atoms, atom_new(text));
}

bool atoms_have(const atoms_t *atoms, atom_t atom)
{
    VEC_EACH (each, atoms) {
        if (*each == atom)
            return true;
    }
    return false;
}

atom_t atoms_first_missing(const atoms_t *atoms, const atoms_t *wanted)
{
    VEC_EACH (atom, wanted) {
        if (!atoms_have(atoms, *atom))
            return *atom;
    }
    return NULL;
}

bool atoms_equal(const atoms_t *a, const atoms_t *b)
{
    return a->count == b->count &&
           (!a->count || memcmp(a->items, b->items, a->count * sizeof(atom_t)) == 0);
}

void atoms_copy(atoms_t *to, const atoms_t *from)
{
    atoms_t copy = {0};
    VEC_EACH (each, from)
        VEC_PUSH(&copy, atom_hold(*each));
    atoms_clear(to);
    *to = copy;
}

void atoms_clear(atoms_t *atoms)
{
    VEC_EACH (each, atoms)
        atom_drop(*each);
    VEC_CLEAR(atoms);
}
