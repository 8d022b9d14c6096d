//! The web address with HTTPS and with Kerberos, as curl, Java's clients and the command see it.

mod callers;
mod guide;
mod https;
mod keystores;
mod login;
mod pages;
mod site;
