// Package edge reads and changes NSX-T edge gateways through VCD's OpenAPI: their load balancer, NAT rules, firewall and addresses.
// It knows nothing of whose an object is.
//
// A process has one Gateways, which finds a Gateway by its name or by a network. The methods of a Gateway follow one pattern:
//
//   - A list, such as Pools, is shared by all callers, who must not change it. Each says how old a list it accepts.
//     A change by this process drops the lists that it outdates.
//   - Create makes an object unless one of the same name and description is there, and returns it once the list shows it.
//     It never repeats a request of unknown outcome without having waited for the object to appear.
//     But a process that starts while the list still lacks its predecessor's object can make a double, so callers delete those.
//   - Update reads the object when its turn has come and passes it to a function, which may be called again after a retry.
//     It writes only if the function has changed something, and keeps all other fields, even those that our types lack.
//   - Delete succeeds if the object is gone.
//   - Await waits until NSX has realized the object. It holds up no other change.
//
// A gateway takes one change at a time, so changes wait for their turn. Other clusters and people share the gateway,
// so a change that VCD refuses as busy is tried again for as long as its caller waits. Errors are of the kinds of package rest.
package edge
