/* core/model/accelerator.h: which resources are accelerators: GPUs, TPUs and their like.
 *
 * Kubernetes does not say. Nodes also offer network interfaces, /dev/kvm, licences and shares of a
 * GPU's memory as extended resources, often on every node, and packing by those would only spoil
 * the spread of other pods. So the name decides. */
#pragma once

#include "base/alloc.h"

/* The name is that of an extended resource or, with no slash, of a DeviceClass. */
bool resource_is_accelerator(const char *name);
