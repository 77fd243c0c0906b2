/* shim/store/handlers.h: the handler of each kind. Each is defined beside the code that applies
 * that kind, and shim/shim.c gives them all to the store. */
#pragma once

#include "shim/store/store.h"

extern const struct handler config_map_handler, namespace_handler, node_handler, csi_node_handler,
    owner_handler, job_handler, kueue_handler, application_object_handler, priority_class_handler,
    budget_handler, pod_group_handler, pod_handler, pvc_handler, volume_handler,
    storage_class_handler, csi_driver_handler, csi_capacity_handler, volume_attachment_handler,
    webhook_handler, workload_handler, provisioning_handler, queue_object_handler,
    volcano_group_handler, native_group_handler, device_class_handler, slice_handler,
    taint_rule_handler, claim_template_handler, claim_handler;
