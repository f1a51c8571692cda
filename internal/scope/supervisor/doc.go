// Package supervisor is the process that stands between an owner and its command on Unix. It is this
// program run again, under the name Name, and it takes over during package initialisation.
//
// There is one for every session, and it keeps whatever memory was touched before it took over. Go initialises a
// package once its imports are ready, in the order of import paths. So this one imports only packages that are
// ready before "unicode", for which fmt, strings, bytes and nearly all other code wait. A test holds it to that.
// On macOS it also needs x/sys/unix, and takes over a little later.
package supervisor
