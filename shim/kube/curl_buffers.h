/* shim/kube/curl_buffers.h: keeps libcurl's transfer buffers out of the heap.
 *
 * Each request in flight has buffers of 16 KiB, and most use a few hundred bytes of them. In the
 * heap they land on pages that earlier blocks have used. Here, their unused pages take no memory.
 */
#pragma once

/* Call it before libcurl is set up. That then stays set up until the process ends. */
void curl_buffers_install(void);
