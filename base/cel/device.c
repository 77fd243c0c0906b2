/* Makes the value of the variable `device`. */
#include "base/cel/program.h"

struct field {
    atom_t domain, name;
    struct value value;
};

static struct value string_of(const char *text)
{
    return STRING_VALUE(text_or(text, ""), text ? strlen(text) : 0);
}

static struct field attribute_at(const struct cel_device *device, size_t index)
{
    const struct cel_attribute *attribute = &device->attributes[index];
    struct value value = attribute->type == CEL_INT    ? INT_VALUE(attribute->number)
                         : attribute->type == CEL_BOOL ? BOOL_VALUE(attribute->number)
                                                       : string_of(attribute->text);
    if (attribute->type == CEL_VERSION)
        value.type = VALUE_VERSION;
    return (struct field){attribute->domain, attribute->name, value};
}

static struct field capacity_at(const struct cel_device *device, size_t index)
{
    const struct cel_capacity *capacity = &device->capacities[index];
    return (struct field){
        capacity->domain, capacity->name, {VALUE_QUANTITY, .amount = capacity->value}};
}

/* Returns a map from each domain to a map of its fields. */
static struct value by_domain(struct evaluation *evaluation, const struct cel_device *device,
                              struct field (*field_at)(const struct cel_device *, size_t),
                              size_t count)
{
    struct value *domains = cel_new_items(evaluation, 4 * count);
    if (!domains)
        return cel_too_costly();
    struct value map = {VALUE_MAP, .has_every_key = true, .items = domains},
                 *next = domains + 2 * count;
    for (size_t first = 0; first < count; first++) {
        struct value domain = string_of(field_at(device, first).domain), *fields = next;
        if (cel_map_find(evaluation, map, domain) || !cel_charge(evaluation, count / 8))
            continue;
        for (size_t i = first; i < count; i++) {
            struct field field = field_at(device, i);
            if (text_equal(text_or(field.domain, ""), domain.text)) {
                *next++ = string_of(field.name);
                *next++ = field.value;
            }
        }
        domains[2 * map.size] = domain;
        domains[2 * map.size++ + 1] =
            (struct value){VALUE_MAP, .size = (size_t)(next - fields) / 2, .items = fields};
    }
    return map;
}

struct value cel_device_value(struct evaluation *evaluation, const struct cel_device *device)
{
    const struct value fields[] = {
        string_of("driver"),
        string_of(device->driver),
        string_of("allowMultipleAllocations"),
        BOOL_VALUE(device->allows_multiple_allocations),
        string_of("attributes"),
        by_domain(evaluation, device, attribute_at, device->attribute_count),
        string_of("capacity"),
        by_domain(evaluation, device, capacity_at, device->capacity_count),
    };
    struct value *items = cel_new_items(evaluation, ARRAY_COUNT(fields));
    return items ? (struct value){VALUE_MAP, .size = ARRAY_COUNT(fields) / 2,
                                  .items = memcpy(items, fields, sizeof fields)}
                 : cel_too_costly();
}
