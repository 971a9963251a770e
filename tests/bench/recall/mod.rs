pub fn run() {}
pub fn postgres() {}
