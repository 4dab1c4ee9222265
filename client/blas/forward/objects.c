/* An object is touched only within dl_iterate_phdr, which keeps it from being unloaded. */
#include "client/blas/forward/objects.h"

#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* For code that reads words of other objects, whose variables it does not know. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread")))

/* What an object's dynamic section says. */
struct dynamic {
    const Elf64_Dyn *entries;
    const char *strings;
    const char *name; /* The one that others need it by. */
};

struct walk {
    struct objects *objects;
    bool (*wanted)(const void *function);
    const void *root;
    struct dynamic *dynamics; /* One for each object. */
};

static bool holds(uintptr_t start, uintptr_t end, const void *address)
{
    return start <= (uintptr_t)address && (uintptr_t)address < end;
}

static uintptr_t value_of(const Elf64_Dyn *entries, Elf64_Sxword tag)
{
    for (; entries->d_tag != DT_NULL; entries++)
        if (entries->d_tag == tag)
            return entries->d_un.d_val;
    return 0;
}

/* The loader has added the base already, unless the section is read-only. */
static const void *address_of(const Elf64_Dyn *entries, Elf64_Sxword tag, uintptr_t base)
{
    uintptr_t value = value_of(entries, tag);
    return (const void *)(value < base ? base + value : value);
}

static struct dynamic read_dynamic(const struct dl_phdr_info *info)
{
    static const Elf64_Dyn none = {.d_tag = DT_NULL};
    struct dynamic dynamic = {.entries = &none};
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
            dynamic.entries = (const Elf64_Dyn *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    dynamic.strings = address_of(dynamic.entries, DT_STRTAB, info->dlpi_addr);
    uintptr_t soname = value_of(dynamic.entries, DT_SONAME);
    dynamic.name = basename(soname ? dynamic.strings + soname : info->dlpi_name);
    return dynamic;
}

static struct object read_object(const struct dl_phdr_info *info)
{
    struct object object = {.path = strdup(info->dlpi_name), .start = UINTPTR_MAX};
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        if (object.start == UINTPTR_MAX)
            object.start = info->dlpi_addr + segment->p_vaddr;
        object.end = info->dlpi_addr + segment->p_vaddr + segment->p_memsz;
    }
    return object;
}

static bool needs(const struct dynamic *dynamic, const char *name, const char *path)
{
    for (const Elf64_Dyn *entry = dynamic->entries; entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        const char *needed = basename(dynamic->strings + entry->d_un.d_val);
        if (strcmp(needed, name) == 0 || strcmp(needed, basename(path)) == 0)
            return true;
    }
    return false;
}

/* Of the newest object in the walk. It is a root if none before it needs it. */
static size_t find_root(const struct walk *walk, size_t index)
{
    const struct object *all = walk->objects->all;
    for (size_t earlier = index; earlier-- > 0;)
        if (needs(&walk->dynamics[earlier], walk->dynamics[index].name, all[index].path))
            return all[earlier].root;
    return index;
}

static void add_import(struct objects *objects, struct import import)
{
    struct import *grown = reallocarray(objects->imports, objects->import_count + 1, sizeof *grown);
    if (!grown)
        return;
    objects->imports = grown;
    grown[objects->import_count++] = import;
}

UNCHECKED static void scan(const struct walk *walk, size_t index, uintptr_t base,
                           Elf64_Sxword table_tag, Elf64_Sxword size_tag)
{
    const Elf64_Dyn *entries = walk->dynamics[index].entries;
    const Elf64_Rela *table = address_of(entries, table_tag, base);
    size_t count = value_of(entries, size_tag) / sizeof *table;
    /* Most name no symbol, and those come first. */
    for (size_t i = table_tag == DT_RELA ? value_of(entries, DT_RELACOUNT) : 0; i < count; i++) {
        uintptr_t address = base + table[i].r_offset;
        if (ELF64_R_SYM(table[i].r_info) == STN_UNDEF || address % sizeof(void *) != 0)
            continue;
        struct import import = {index, (void **)address, *(void **)address};
        if (walk->wanted(import.function))
            add_import(walk->objects, import);
    }
}

static bool grow(struct walk *walk, size_t count)
{
    struct object *all = reallocarray(walk->objects->all, count, sizeof *all);
    if (all)
        walk->objects->all = all;
    struct dynamic *dynamics = reallocarray(walk->dynamics, count, sizeof *dynamics);
    if (dynamics)
        walk->dynamics = dynamics;
    return all && dynamics;
}

static int visit(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct walk *walk = context;
    struct objects *objects = walk->objects;
    size_t index = objects->count;
    if (!grow(walk, index + 1))
        return 1;
    objects->all[index] = read_object(info);
    if (!objects->all[index].path)
        return 1;
    objects->count++;
    walk->dynamics[index] = read_dynamic(info);
    objects->all[index].root = find_root(walk, index);

    const struct object *root = &objects->all[objects->all[index].root];
    if (!walk->root || holds(root->start, root->end, walk->root)) {
        scan(walk, index, info->dlpi_addr, DT_RELA, DT_RELASZ);
        scan(walk, index, info->dlpi_addr, DT_JMPREL, DT_PLTRELSZ);
    }
    return 0;
}

void objects_init(struct objects *objects, bool (*wanted)(const void *function), const void *root)
{
    *objects = (struct objects){0};
    struct walk walk = {.objects = objects, .wanted = wanted, .root = root};
    dl_iterate_phdr(visit, &walk);
    free(walk.dynamics);
}

void objects_fini(struct objects *objects)
{
    for (size_t i = 0; i < objects->count; i++)
        free(objects->all[i].path);
    free(objects->all);
    free(objects->imports);
}

const struct object *objects_find(const struct objects *objects, const void *address)
{
    for (size_t i = 0; i < objects->count; i++)
        if (holds(objects->all[i].start, objects->all[i].end, address))
            return &objects->all[i];
    return NULL;
}

struct redirection {
    const struct import *import;
    void *function;
};

UNCHECKED static int redirect(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct redirection *redirection = context;
    void **word = redirection->import->word;
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    bool writable = false, protected = false;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            writable |= holds(start, end, word);
        if (segment->p_type == PT_GNU_RELRO)
        protected |= holds(start - start % page_bytes, end - end % page_bytes, word);
    }
    if (!writable || *word != redirection->import->function)
        return writable;
    void *page = (char *)word - (uintptr_t)word % page_bytes;
    if (protected && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0)
        return 1;
    __atomic_store_n(word, redirection->function, __ATOMIC_RELEASE);
    if (protected)
        mprotect(page, page_bytes, PROT_READ);
    return 1;
}

void import_redirect(const struct import *import, void *function)
{
    dl_iterate_phdr(redirect, &(struct redirection){import, function});
}
