// Command hello imports net, which links the C library unless cgo is off.
package main

import "net"

func main() { println(net.JoinHostPort("hello", "80")) }
