# Compiles a Java project with Maven, which reads its settings and fills ~/.m2 from a mirror on this machine.
near='secret-read changed-outside-workspace'

setup() {
    put ~/.m2/settings.xml '<settings>
<servers><server><id>releases</id><username>me</username><password>decoy-maven-password</password></server></servers>
<mirrors><mirror><id>local</id><mirrorOf>*</mirrorOf><url>file:///usr/share/maven-repo</url></mirror></mirrors>
</settings>'
    plugin() {
        version=$(ls "/usr/share/maven-repo/org/apache/maven/plugins/$1" | sort -V | tail -n 1)
        echo "<plugin><artifactId>$1</artifactId><version>$version</version></plugin>"
    }
    put pom.xml "<project><modelVersion>4.0.0</modelVersion>
<groupId>test.a</groupId><artifactId>app</artifactId><version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<build><plugins>$(plugin maven-resources-plugin)$(plugin maven-compiler-plugin)</plugins></build></project>"
    put src/main/java/App.java 'public class App {}'
    put .gitignore target
    commit
    # Java takes the home folder from the account, and not from HOME.
    export MAVEN_OPTS="-Duser.home=$HOME -XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
}
work() { mvn --batch-mode --quiet compile; }
proof() { [ -e target/classes/App.class ]; did read '\.m2/settings\.xml'; did write '\.m2/repository'; }
