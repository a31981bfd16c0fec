mod audit;
mod builtin;
mod load;
